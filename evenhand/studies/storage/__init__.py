"""How rows and files are written, read and erased without holding up participants or leaving traces."""
