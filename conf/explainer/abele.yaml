# Exemplars, counter-exemplars and a rule, from an autoencoder's latent space.
method: xaigate.explainers.abele.Abele
autoencoder: null     # a stored autoencoder's folder or models:/ URI; null takes the one trained on the model's data
samples: 1000         # neighbours
exemplars: 16
counter_exemplars: 4  # of the best other class; each further class that was reached adds one
radius: 0.03          # about the RMSE, on pixels in 0..1, between an exemplar and the reconstruction
detail: false         # true adds what the autoencoder loses of the image to every picture, so that they are sharp
