"""The private learner of tables: noisy marginals, and a latent class model fitted to them."""
