name: user_cf
