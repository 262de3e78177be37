"""The fitted brain's behaviour models: choice, examination, affect and exit."""
