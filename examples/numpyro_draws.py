"""Explain a Bayesian network of your own, sampled with NumPyro."""

import jax
import jax.numpy as jnp
import numpyro
from numpyro.distributions import Bernoulli, Normal
from numpyro.infer import MCMC, NUTS

import ifonly

study = ifonly.datasets.load("diabetes")
rows = study.drop(columns="progression").to_numpy("float32")
slow = (study["progression"] == "slow").to_numpy()  # the second of the sorted labels
centre, scale = rows.mean(axis=0), rows.std(axis=0)


def network(draw, inputs):
    """One draw's log-odds, for rows as they are written. So any scaling happens in here."""
    hidden = jnp.tanh((inputs - centre) / scale @ draw["weights"] + draw["biases"])
    return hidden @ draw["output"]


def model():
    draw = {
        "weights": numpyro.sample("weights", Normal(0, 0.3).expand([rows.shape[1], 8])),
        "biases": numpyro.sample("biases", Normal(0, 1).expand([8])),
        "output": numpyro.sample("output", Normal(0, 1).expand([8])),
    }
    numpyro.sample("slow", Bernoulli(logits=network(draw, rows)), obs=slow)


sampler = MCMC(NUTS(model), num_warmup=200, num_samples=200, progress_bar=False)
sampler.run(jax.random.key(0))

explainer = ifonly.from_draws(
    study, "progression", network=network, parameters=sampler.get_samples()
)
result = explainer.explain(study.head(5), "slow", rules={"fixed": ["age", "sex"]})
print(result)
