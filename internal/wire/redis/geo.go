package redis

var geoCommands []command
