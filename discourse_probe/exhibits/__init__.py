"""What figures and tables are made of, and how they are labelled and written."""
