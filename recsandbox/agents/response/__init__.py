"""What a person would do if they were shown an item, learned from impressions."""
