from analysis.publishing import layouts

TABLES = layouts.TABLES["approval"]
