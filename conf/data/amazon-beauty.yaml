name: amazon-beauty
