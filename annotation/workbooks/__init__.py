"""This package writes the workbook in which an annotator labels offline, and reads it back."""
