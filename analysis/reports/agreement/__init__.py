"""The agreement report, which shows how far humans agree and whether a judge can replace one."""
