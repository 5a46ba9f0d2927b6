"""Who will buy a home theater? The steps of the OML4Py use case, on generated customers."""

import oml
from oml.datasets import synthetic_customers
from oml.notebook import z

ID, TARGET = "CUST_ID", "HOME_THEATER_PACKAGE"

# Put the data in the database, and choose the columns.
everyone = oml.push(synthetic_customers())
customers = everyone[[ID, "EDUCATION", "OCCUPATION", "HOUSEHOLD_SIZE", "YEARLY_SPEND", TARGET]]

# Learn from 60% of the customers.
train, test = customers.split(ratio=(0.6, 0.4))
forest = oml.rf(RFOR_NUM_TREES=25, RFOR_SAMPLING_RATIO=0.5)
forest.fit(train.drop(TARGET), train[TARGET], case_id=ID)
print(forest)
z.show(forest.global_stats)
z.show(forest.importance)

# Score the others. Nothing runs until values are needed.
classes = forest.predict(test, supplemental_cols=test)
chances = forest.predict_proba(test, supplemental_cols=test[ID])
scored = classes.merge(chances, how="inner", on=ID, suffixes=["", ""])

# Actual classes down, predicted ones across.
confusion = scored.crosstab(TARGET, "PREDICTION", pivot=True)
print(confusion.pull().to_string(index=False))

likely = scored[scored["PROBABILITY_OF_1"] > 0.5]
z.show(likely.sort_values("PROBABILITY_OF_1", ascending=False).head(10))
print(f"{len(likely.pull())} of {len(test)} held-out customers are likely buyers.")
print(f"Accuracy: {forest.score(test, test[TARGET]):.2f}")
