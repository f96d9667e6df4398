"""From embeddings to keys: templates, the heads, decoding and enrolment validation."""
