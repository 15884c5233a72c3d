"""The three agent models in Mesa 3.5, with the rules of the gallery's."""

import numpy as np
from mesa import Model
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent


class Resident(CellAgent):
    def __init__(self, model, cell, group):
        super().__init__(model)
        self.cell, self.group, self.happy = cell, group, False

    def step(self):
        model, group = self.model, self.group
        around = self.cell.get_neighborhood(radius=model.radius).agents
        self.happy = sum(other.group == group for other in around) >= model.alike
        if not self.happy:
            self.cell = model.grid.select_random_empty_cell()


class Schelling(Model):
    def __init__(self, size, agents, radius, alike, seed):
        super().__init__(rng=seed)
        self.radius, self.alike = radius, alike
        self.grid = OrthogonalMooreGrid((size, size), capacity=1, random=self.random)
        for number, cell in enumerate(self.random.sample(self.grid.all_cells.cells, agents)):
            Resident(self, cell, number % 2)

    def step(self):
        self.agents.shuffle_do("step")

    def summary(self):
        return [np.mean([agent.happy for agent in self.agents])]


class Bird(ContinuousSpaceAgent):
    def __init__(self, model, position, velocity):
        super().__init__(model.space, model)
        self.position, self.velocity = position, velocity

    def step(self):
        seen, distances = self.get_neighbors_in_radius(self.model.vision)
        velocity = self.velocity
        if seen:
            offsets = self.space.calculate_difference_vector(self.position, agents=seen)
            headings = np.array([other.velocity for other in seen])
            steer = 0.03 * offsets.sum(0) + 0.05 * headings.sum(0) - 0.015 * offsets[distances < 1].sum(0)
            velocity = velocity + steer / len(seen)
        self.velocity = velocity / np.hypot(*velocity)
        self.position = self.position + self.velocity


class Flocking(Model):
    def __init__(self, size, birds, vision, seed):
        super().__init__(rng=seed)
        self.vision = vision
        self.space = ContinuousSpace([[0, size], [0, size]], torus=True, random=self.random, n_agents=birds)
        positions, velocities = self.rng.uniform(0, size, (birds, 2)), self.rng.uniform(-1, 1, (birds, 2))
        for position, velocity in zip(positions, velocities, strict=True):
            Bird(self, position, velocity)

    def step(self):
        self.agents.shuffle_do("step")

    def summary(self):
        velocities = np.array([bird.velocity for bird in self.agents])
        seen = [len(bird.get_neighbors_in_radius(self.vision)[0]) for bird in self.agents]
        return [np.hypot(*velocities.mean(0)), np.mean(seen)]


class Animal(CellAgent):
    def __init__(self, model, cell, energy, birth):
        super().__init__(model)
        self.cell, self.energy, self.birth = cell, energy, birth

    def step(self):
        self.cell = self.cell.neighborhood.select_random_cell()
        self.energy -= 1
        self.eat()
        if self.energy < 0:
            self.remove()
        elif self.random.random() < self.birth:
            self.energy /= 2
            type(self)(self.model, self.cell, self.energy, self.birth)


class Sheep(Animal):
    gain = 5

    def eat(self):
        model, place = self.model, self.cell.coordinate
        if not model.countdown[place]:
            self.energy += self.gain
            model.countdown[place] = model.regrowth


class Wolf(Animal):
    gain = 13

    def eat(self):
        prey = [agent for agent in self.cell.agents if isinstance(agent, Sheep)]
        if prey:
            self.random.choice(prey).remove()
            self.energy += self.gain


class WolfSheep(Model):
    """The grass is one array, which is much faster than an agent for each patch."""

    def __init__(self, size, sheep, wolves, sheep_birth, wolf_birth, regrowth, seed):
        super().__init__(rng=seed)
        self.regrowth, shape = regrowth, (size, size)
        self.grid = OrthogonalMooreGrid(shape, random=self.random)
        self.countdown = np.where(self.rng.random(shape) < 0.5, 0, self.rng.integers(1, regrowth + 1, shape))
        for kind, count, birth in ((Sheep, sheep, sheep_birth), (Wolf, wolves, wolf_birth)):
            for cell in self.random.choices(self.grid.all_cells.cells, k=count):
                kind(self, cell, self.random.randint(1, 2 * kind.gain), birth)

    def step(self):
        self.countdown -= self.countdown > 0
        self.agents_by_type[Sheep].shuffle_do("step")
        self.agents_by_type[Wolf].shuffle_do("step")

    def summary(self):
        return [len(self.agents_by_type[Sheep]), len(self.agents_by_type[Wolf]), (self.countdown == 0).mean()]
