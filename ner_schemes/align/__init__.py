"""Brings sides together: joins their items, resolves what their offsets count, and places their entities."""
