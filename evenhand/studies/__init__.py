"""Studies, accounts and permissions, and the rules by which all apps write to the database and the disk."""
