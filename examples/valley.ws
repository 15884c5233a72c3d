# People in three towns get hungry and buy food. Where hunger keeps rising, so does the price.
Model valley

Scale country level=macro
Scale towns level=meso size=["Ayr", "Bude", "Crail"] within=country
Scale people level=micro size=600 within=towns

Param appetite = 0.05 bounds=0..0.2

Field people.hunger = uniform(0, 0.5) range=0..1 reference=0.2
Field people.money = integers(20, 60) unit=coins
Field towns.price = 2 range=1..10 unit=coins
Field towns.till = 0 unit=coins

Link people.hunger -> towns.demand
Link people.money -> country.wealth method=sum
Track [recent] towns.demand window=5
Watch [fed] towns.demand target=0.4 tolerance=0.5

Always [starve]:
    people.hunger += appetite

When [eat] people.hunger > 0.5 (weight=0.7) and towns.price < 6 (weight=0.3) threshold=0.6:
    transfer(towns.price, people.money, towns.till)
    people.hunger -= 0.4

When [wages] chance(0.1):
    transfer(2, towns.till, people.money)

When [scarcity] recent.full and recent.slope > 0.02 cooldown=5:
    towns.price += 1
