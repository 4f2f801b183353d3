"""One run of any job: starting it, serving it, and the rules that every site applies."""
