"""One module for each group of pages, with its forms and its routes."""
