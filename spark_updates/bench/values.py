from spark_updates.readers.json_values import count_at, member, parse_json, text_at

value_at = member
__all__ = ["count_at", "parse_json", "text_at", "value_at"]
