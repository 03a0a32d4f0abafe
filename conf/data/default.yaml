# No layout is assumed: data.root=DIR is read as it is found, and without a root phantoms are drawn.
{}
