"""Presentation of results: terminal output, figures, spreadsheets and the HTML report."""
