"""Results to output. A view turns a result into blocks; one renderer per format escapes and lays them out."""
