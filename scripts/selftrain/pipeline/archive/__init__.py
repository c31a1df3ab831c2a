"""Archives: zipped BagIt bags of a results folder and of all that is needed to use it again."""
