"""Every verb and its Python call, at three sizes. The other modules here hold the cases."""
