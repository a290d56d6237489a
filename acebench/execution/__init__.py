"""The one way to build and run a cell, wherever its method and its loop live."""
