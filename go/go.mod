module rollcheck

go 1.27
