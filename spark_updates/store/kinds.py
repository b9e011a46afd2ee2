from spark_updates.readers.record_codec import Clean

__all__ = ["Clean"]
