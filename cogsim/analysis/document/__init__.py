"""Writing a report as HTML, figure files and table files."""
