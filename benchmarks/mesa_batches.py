"""The models that are swept, in Mesa 3.5, with the collectors that `batch_run` needs."""

import pandas as pd
from mesa import Agent, DataCollector, Model, batch_run

from benchmarks import mesa_models


class Person(Agent):
    def __init__(self, model, health):
        super().__init__(model)
        self.health = health

    def step(self):
        model = self.model
        if self.health == "S" and self.random.random() < model.risk:
            self.health = "I"
            model.sick += 1
        elif self.health == "I" and self.random.random() < model.gamma:
            self.health = "R"
            model.sick -= 1


class Outbreak(Model):
    def __init__(self, beta, gamma=0.1, people=100, rng=None):
        super().__init__(rng=rng)
        self.beta, self.gamma, self.people, self.sick = beta, gamma, people, 5
        Person.create_agents(self, people, ["I"] * self.sick + ["S"] * (people - self.sick))
        self.datacollector = DataCollector({"outcome": "sick"})
        self.datacollector.collect(self)

    def step(self):
        self.risk = self.beta * self.sick / self.people
        self.agents.do("step")
        self.datacollector.collect(self)


class Schelling(mesa_models.Schelling):
    def __init__(self, alike, rng=None):
        super().__init__(40, 1000, 1, alike, rng)
        self.datacollector = DataCollector({"outcome": lambda model: model.summary()[0]})
        self.datacollector.collect(self)

    def step(self):
        self.agents.shuffle_do("step")
        self.datacollector.collect(self)


def rows(model, ticks, params, seeds):
    options = {"data_collection_period": 1, "max_steps": ticks, "display_progress": False}
    return batch_run(globals()[model], params, rng=range(seeds), **options)


def outcomes(found, name):
    """As (value of the parameter, seed, tick)."""
    return pd.DataFrame(found).set_index([name, "iteration", "Step"])["outcome"].to_xarray().values
