"""The Spark engine. It uses only what Spark Connect offers too."""
