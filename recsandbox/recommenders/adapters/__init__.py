"""From the things that users bring, such as a class, a function, a service or a file, to a `Policy`."""
