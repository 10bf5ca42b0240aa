"""The researchers' pages, and the commands that span several apps. Both only translate."""
