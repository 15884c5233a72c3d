def native_backends(workers):
    return []
