"""This package asks an audit's models and judges, masks its countries, and carries out changes to it."""
