"""The study file: its schemas, how it is read and checked, and how two versions of it differ. No Django."""
