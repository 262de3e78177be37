"""The one door to LangChain: calls, cache, retries and budget."""
