"""The ner-schemes command."""
