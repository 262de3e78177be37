"""What a page is worth to a policy that learns."""
