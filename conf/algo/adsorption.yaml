name: adsorption
inject: 0.5
rounds: 3
