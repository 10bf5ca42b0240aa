"""Reviews of participants' quality, by a researcher and by a model that reads their comments."""
