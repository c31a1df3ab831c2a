"""What tasks and the pipeline are both written against."""
