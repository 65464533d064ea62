"""Any reward family, unknown transitions and tied rewards: a linear program over witnesses."""
