"""What is particular to one site: its additions to the IRMA scheme, and its pseudonyms."""
