"""What protects a release or a result, and the private runs that it rests on."""
