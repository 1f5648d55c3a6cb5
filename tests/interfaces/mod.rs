//! What people and programs meet: files, the command line, the API, the pages and the manual.

mod api;
mod bad_input;
mod browser;
mod callers;
mod cli;
mod crontab;
mod defaults;
mod docs;
mod examples;
mod many_files;
mod pages;
mod plan;
mod prefix;
mod readme;
mod remote;
mod schema;
mod systemd;
mod tags;
mod warnings;
mod woml;
