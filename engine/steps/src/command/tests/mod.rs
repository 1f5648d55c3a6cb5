mod check;
mod recover;
