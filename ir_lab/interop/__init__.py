"""Other tools' engines, indexes and objects: Pyserini, CIFF and PyTerrier."""
