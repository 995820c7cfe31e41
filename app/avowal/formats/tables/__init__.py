"""Users' tables: delimited text and spreadsheets."""
