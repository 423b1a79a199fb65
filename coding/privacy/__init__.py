"""Protecting patients: who is one patient, screening pixels for names, and erasing."""
