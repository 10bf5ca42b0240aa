from evenhand.studies.output import unwritable

__all__ = ["unwritable"]
