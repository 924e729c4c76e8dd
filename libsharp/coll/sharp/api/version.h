/* The level of interface that slurm-sharp's libsharp_coll offers, for callers' #if. */
#ifndef SLURM_SHARP_API_VERSION_H
#define SLURM_SHARP_API_VERSION_H

#define SHARP_MAJOR_BIT 16
#define SHARP_MINOR_BIT 8
#define SHARP_VERSION(major, minor) ((major) << SHARP_MAJOR_BIT | (minor) << SHARP_MINOR_BIT)
#define SHARP_API SHARP_VERSION(3, 6)

#endif
