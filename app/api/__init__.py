"""The workflows that `trajleak` exports, one module each. Commands and pages call these."""
