"""This app lets experts label a sample of an audit's verdicts, so that its judge can be validated."""
