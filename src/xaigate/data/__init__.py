"""Images, masks and labels as users have them, made into a validated store with splits that do not leak."""
