# The least that the chart needs.
image: {repository: "localhost:5000/tidings", tag: "1"}
