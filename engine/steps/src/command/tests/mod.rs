mod check;
mod recover;
mod scan;
