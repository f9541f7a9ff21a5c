"""An offline HTML page that shows one subject at each age and under each lesion."""
